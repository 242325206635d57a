def upgraded(x):
    return x
