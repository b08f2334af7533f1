"""The conversation's decisions. Synchronous, with no I/O: inputs and the time go in, commands come out."""
