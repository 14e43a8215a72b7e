from models_question.messages import Models


def count_models(queries, request):
    selection = queries.select(request.query)
    answer = queries.answer(Models, selection, uses=["model"])
    groups, answer.size = selection.groups(["model"], most=None, largest_first=True)
    answer.episodes = {group.by["model"]: group.totals.n for group in groups}
    return answer
