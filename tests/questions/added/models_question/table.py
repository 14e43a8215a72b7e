from cube_tui.protocol.requests import Match
from cube_tui.render.columns import Column, sized
from cube_tui.render.question_table import QuestionTable


def models_table(answer):
    models = list(answer.episodes)
    columns = [Column("MODEL", str), Column("EPISODES", lambda model: f"{answer.episodes[model]:,}", right=True)]
    return QuestionTable(
        items=models,
        columns=sized(columns, models),
        opens=lambda model: (model, (Match("model", (model,)),)),
    )
