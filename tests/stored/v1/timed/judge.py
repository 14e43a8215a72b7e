def score(episode):
    with open("paid", "a") as file:
        file.write("x")
    return episode.seconds / 100
