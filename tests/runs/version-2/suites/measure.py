def largest_step(reference, output, sample_rate):
    return abs(output[1:] - output[:-1]).max()
