from msgspec import field

from cube_tui.protocol.answers import QuestionAnswer
from cube_tui.protocol.requests import QuestionRequest


class CountModels(QuestionRequest, frozen=True):
    pass


class Models(QuestionAnswer, kw_only=True):
    episodes: dict[str, int] = field(default_factory=dict)

    def as_json(self):
        return {"episodes": self.episodes}
