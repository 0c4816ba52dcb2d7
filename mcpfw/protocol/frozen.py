"""JSON values that refuse to be changed, so that a plugin cannot alter a message behind the other checks."""

import copy
from typing import Any, NoReturn

from mcpfw.protocol.wirejson import Document


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    raise TypeError("a filter's view is read-only; change a copy.deepcopy() of the message, and return Rewrite")


class FrozenDict(dict[str, Any]):
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __copy__(self) -> dict[str, Any]:
        return dict(self)

    def __deepcopy__(self, memo: object) -> dict[str, Any]:
        return {key: copy.deepcopy(item) for key, item in self.items()}


class FrozenList(list[Any]):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __copy__(self) -> list[Any]:
        return list(self)

    def __deepcopy__(self, memo: object) -> list[Any]:
        return [copy.deepcopy(item) for item in self]


def frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return FrozenDict({key: frozen(item) for key, item in value.items()})
    return FrozenList(map(frozen, value)) if isinstance(value, list) else value


def frozen_document(document: Document) -> Document:
    twin = copy.copy(document)
    twin.value, twin.keys, twin.strings = frozen(document.value), set(document.keys), list(document.strings)
    return twin
