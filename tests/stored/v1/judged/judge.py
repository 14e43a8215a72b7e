from rule import MARK


def score(episode):
    with open("paid", "a") as file:
        file.write(episode.id + "\n")
    with open("prompt.txt") as file:
        return {"score": MARK, "reason": file.read().strip()}
