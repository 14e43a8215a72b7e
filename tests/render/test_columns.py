"""One definition of a column serves the terminal, Markdown and HTML."""

import random

from cube_tui.export.markdown_text import markdown_table
from cube_tui.model.episode import Status
from cube_tui.model.row import Row
from cube_tui.render.columns import Column, arrange, header, row_line, sized, whole_table
from cube_tui.render.episode_list import Contents, ListStyle, list_columns
from cube_tui.render.episodes import episode_columns
from cube_tui.render.lines import plain_text, width_of

ROW = Row("a.json", "first", Status.FAILED, score=0.5, safety=1.0, steps=1234, tokens=12345, cost=1.5, reason="wrong")


def test_printed_episodes_and_the_dashboard_have_the_same_titles_and_cells():
    contents = Contents()
    contents.take([ROW])
    listed = list_columns(contents, ListStyle((), "", False, "", {}, 30), [ROW], lambda row: False, 200)
    on_screen = {column.title: column.span(ROW)[0] for column in listed}
    printed = {column.title: column.span(ROW)[0] for column in episode_columns([ROW])}
    expected = {
        "SCORE": "0.50",
        "SAFETY": "1.00",
        "STEPS": "1,234",
        "TOKENS": "12,345",
        "COST": "$1.50",
        "WHY": "wrong",
    }
    assert expected.items() <= on_screen.items()
    assert expected.items() <= printed.items()


def test_one_list_of_columns_gives_text_and_markdown_without_the_empty_column():
    items = [("a|b", 1000), ("c", None)]
    number = Column("N", lambda number: f"{number:,}", right=True)
    columns = sized(
        [Column("NAME", lambda item: item[0]), Column("EMPTY", lambda item: ""), number.of(lambda item: item[1])], items
    )
    assert plain_text(whole_table(columns, items)) == "NAME      N\na|b   1,000\nc"
    assert (
        markdown_table(columns, items, 3) == "| NAME | N |\n| --- | --: |\n| a\\|b | 1,000 |\n| c |  |\n\nAnd 3 more."
    )


def test_arranged_columns_fit_the_width_and_keep_the_most_important():
    chance = random.Random(1)
    for _ in range(300):
        columns = [
            Column(
                f"C{number}",
                lambda item: [("✓ ", "good"), (item, "")],
                chance.randint(4, 12),
                max_width=chance.randint(0, 30),
                preferred_width=chance.randint(0, 20),
                drop_order=chance.randint(1, 5) if number else 0,
                keep_end=chance.random() < 0.5,
            )
            for number in range(chance.randint(1, 8))
        ]
        width = chance.randint(12, 100)
        arranged = arrange(columns, width)
        assert arranged[0].title == "C0"
        assert width_of(row_line(arranged, "長い名前" * 9).spans) == width_of(header(arranged).spans) <= width
