"""Decide from a name, and from the look of the value under it, whether that value is a secret."""

import functools
import re

# This pattern, used without regard to case, matches the part of a name that marks it as a secret's.
SECRET_WORD = (
    r"(?:(?:api|private|access|signing|ssh|licen[cs]e|encryption|master|openai|anthropic)[_-]?key|secret(?!ar|ion)"
    r"|key(?![a-z]|[_-][a-z])(?:(?<=[a-z0-9]key)|(?<=[a-z0-9][_-]key))"
    r"|token(?!s|i[sz]|[_-]?(?:count|limit|id))|pass(?:word|wd|phrase|code)|credential|authori[sz]ation|cookie"
    r"|(?<![a-z])(?:auth|pwd|creds|jwt)(?![a-z])"
    r"|(?:db|pg|sql|user|admin|root|smtp|mail|ftp|ssh|redis|proxy)[_-]?pass(?![a-z]))"
)
# Every name that the pattern matches holds one of these, in lower case.
NAME_CLUES = ("key", "secret", "pass", "token", "cred", "auth", "cookie", "pwd", "jwt")

# These have a secret's word in them, and are the ordinary data of tasks and models.
_ORDINARY_KEY = (
    r"(?:sort|sorting|order|group|grouping|primary|secondary|foreign|partition|range|row|column|cache|lookup|index"
    r"|unique|composite|join|merge|dedup|idempotency|dict|map|object|item|field|record|entry|parent|child|public"
    r"|answer|task|scenario|sample|episode|run|issue|ticket|input|output|label|text|prompt|image|reward|score|metric"
    r"|config|setting|state|obs|observation|action|result|target|source|hot|shortcut|modifier|arrow|press|pressed"
    r"|missing|invalid|unknown|duplicate|mon|don|tur|hoc|joc|whis|turn)_?key"
)
_ORDINARY_TOKEN = r"(?:eos|bos|pad|unk|sep|cls|mask|stop|first|per|max|min|total|input|output|prompt|completion)_token"
_ORDINARY = rf"(?<![a-z])(?:{_ORDINARY_KEY}|{_ORDINARY_TOKEN})(?![a-z])"
# A name that ends like this says something about a secret, and does not hold one.
_ABOUT_A_SECRET = (
    r"_(?:error|exception|warning|exceeded|expired|failed|denied|required|found|leaked|count|limit|length|len|size"
    r"|usage|used|budget|cost|rate|ratio|score|accuracy|f1|ms|seconds|time|file|path|dir|name|type|method|mode|policy)$"
)
# These hold a secret only if the value looks like one: `key` may be a key on a keyboard, or one to a service.
_DOUBTFUL = r"(?:^|(?<![a-z])(?:primary|secondary)_?)key$|^(?:sig|sid)$|(?:^|_)signature$"
_NO_VALUE = {"none", "null", "nil", "true", "false", "undefined", "yes", "no", "ok", "passed", "failed", "skipped"}
_SHORTEST_KEY = 8
_SHORTEST_RANDOM = 16
_LONGEST_NAME = 200


def _snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name[-_LONGEST_NAME:])
    return re.sub(r"[- ]", "_", words).lower().strip("_")


def has_secret_word(name: str) -> bool:
    """Return whether the name speaks of a secret at all. A file that is named `token_file` holds one."""
    if not any(map(name.lower().__contains__, NAME_CLUES)):
        return False
    words = _snake_case(name)
    rest = re.sub(_ORDINARY, "", words)
    if rest != words:
        return bool(re.search(SECRET_WORD, rest))
    return bool(re.search(SECRET_WORD, words) or re.search(SECRET_WORD, name[-_LONGEST_NAME:].lower()))


@functools.lru_cache(4096)
def is_secret_name(name: str) -> bool:
    """Return whether a variable or a key with this name holds a secret."""
    return has_secret_word(name) and not re.search(_ABOUT_A_SECRET, _snake_case(name))


@functools.lru_cache(4096)
def may_name_a_secret(name: str) -> bool:
    """Return whether a value under this name is a secret, at least if it looks random."""
    return has_secret_word(name) or bool(re.search(_DOUBTFUL, _snake_case(name).rpartition(".")[2]))


def looks_random(value: str) -> bool:
    """Return whether the value is one long word in which letters and digits alternate, as in a generated key."""
    if len(value) < _SHORTEST_RANDOM or not re.fullmatch(r"[\w+/=%.~…-]+", value):
        return False
    return len(re.findall(r"\d[A-Za-z]", value[:_LONGEST_NAME])) >= 2


def is_secret(name: str, value: str) -> bool:
    """Return whether a value that goes under this name is to be redacted."""
    if not may_name_a_secret(name) or len(value) < 2 or value.lower() in _NO_VALUE:
        return False
    if not is_secret_name(name):
        return looks_random(value)
    if re.fullmatch(r"-?(?:\d{1,3}|\d*(?:\.\d+){1,3})", value):  # This is a count, a score or a version.
        return False
    if "token" in name.lower() and re.fullmatch(r"\d{1,9}", value):
        return False
    is_only_a_key = name.lower().endswith("key") and not is_secret_name(name[:-3]) and "api" not in name.lower()
    return len(value) >= _SHORTEST_KEY or value.endswith("…") or not is_only_a_key
