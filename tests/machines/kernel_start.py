__import__("standin")  # in each kernel, before its first cell
