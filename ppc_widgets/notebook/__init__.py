"""The magics, their completer and the cell's output. This is the only package that imports IPython.

Its other imports are lazy, so that `%load_ext ppc_widgets` loads no numerical or plotting library.
"""
