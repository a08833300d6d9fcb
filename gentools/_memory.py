"""Recognising an out-of-memory error. Each library and device words it differently."""

PHRASES = "out of memory", "can't allocate memory", "not enough memory"


def is_out_of_memory(error: BaseException) -> bool:
    """Whether the error means that the CPU's or a GPU's memory ran out."""
    if isinstance(error, MemoryError):
        return True
    return isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in PHRASES)
