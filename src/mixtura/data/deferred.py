"""Results that can cost more than the fit itself, and so wait until they are asked for."""

from collections.abc import Callable
from typing import Generic, TypeVar

from mixtura.data.blas import serial_blas

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """Holds the work, and the rows it needs, only until it is done. A pickle never has them."""

    def __init__(self, work: Callable[[], Value] | None) -> None:
        self._work = work
        self._value: Value

    @classmethod
    def known(cls, value: Value) -> "Deferred[Value]":
        done = cls(None)
        done._value = value
        return done

    def get(self) -> Value:
        if (work := self._work) is not None:
            with serial_blas():
                self._value = work()
            self._work = None
        return self._value

    def __reduce__(self) -> tuple[object, ...]:
        return Deferred.known, (self.get(),)
