"""`jit`: a function, or a whole training loop, as machine code. It loads when first used.

`recorder` notes one run of a function, and `guard` tells for how long that record holds.
`compiler` turns it into machine code, and `jitted` is the function that users then call.
"""
