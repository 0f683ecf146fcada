"""The exceptions of this package."""


class Error(Exception):
    """A failure, with its cause in `message` and, where one is known, what to do about it in `remedy`."""

    def __init__(self, message: str, remedy: str | None = None) -> None:
        super().__init__(message, remedy)
        self.message = message
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.message}\nremedy: {self.remedy}" if self.remedy else self.message


class InvalidInputError(Error, ValueError):
    """An argument is wrong, or past a limit. Nothing was changed."""


class UnavailableError(Error):
    """A device, driver, library or compiler is missing."""


class UnsupportedError(Error):
    """The request is valid, but this device or process cannot do it."""


class CompileError(Error):
    """A kernel did not compile. The message has the compiler's log."""


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory ran out."""


class DeviceLostError(Error):
    """A kernel faulted or the device went away. It cannot run any more work."""


class WaitTimeoutError(Error, TimeoutError):
    """The device or the display made no progress for 30 seconds."""


class WindowError(Error):
    """The window system failed, or the window is closed."""
