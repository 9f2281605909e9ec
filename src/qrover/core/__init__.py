"""The environment protocol, JIT helpers, random numbers, settings, errors and file I/O."""
