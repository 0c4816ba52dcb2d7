"""The errors of the parsers."""


class JsonError(ValueError):
    """The bytes are not JSON."""


class DuplicateKey(JsonError):
    """An object names one key twice."""


class TooComplex(JsonError):
    """The value is past the depth or node limit."""


class InspectionError(Exception):
    """The upstream's reply cannot be inspected, so it is blocked under this signal."""

    def __init__(self, signal: str) -> None:
        super().__init__(signal)
        self.signal = signal


TOO_LARGE = "response_too_large"
INVALID_JSON = "invalid_json_response"
NOT_TEXT = "uninspectable_binary"
TOO_COMPLEX = "inspection_limit_exceeded"
TYPE_NOT_ALLOWED = "content_type_not_allowed"


def signal_of(error: JsonError) -> str:
    return TOO_COMPLEX if isinstance(error, TooComplex) else INVALID_JSON
