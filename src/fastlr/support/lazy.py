"""`functools.cached_property` without the lock that, in Python 3.11, all instances share.

That lock would make folds on different threads take turns.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self.compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            value = vars(instance)[self.compute.__name__] = self.compute(instance)
            return value


__all__ = ["cached_property"]
