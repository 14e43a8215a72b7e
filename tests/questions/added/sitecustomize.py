"""Python imports this in each process that has this folder on its path. It stands for an entry in `questions.py`."""

from cube_tui.questions import QUESTIONS, Question

QUESTIONS.append(
    Question(
        name="models",
        title="Models",
        summary="count each model's episodes",
        request="models_question.messages:CountModels",
        answer="models_question.messages:Models",
        handler="models_question.counting:count_models",
        table="models_question.table:models_table",
    )
)
