"""The official base URLs of the data sets. Checksums say what is fetched, so no key has them."""

MIRRORS = {
    "mnist": (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "http://yann.lecun.com/exdb/mnist/",
    ),
    "fashion-mnist": ("http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",),
    "modelnet10": ("http://3dvision.princeton.edu/projects/2014/3DShapeNets/",),
    "w2-benchmark": (
        "https://raw.githubusercontent.com/iamalexkorotin/Wasserstein2Benchmark/"
        "647a1acc85f88e207733d087cbe87987cc0dea06/benchmarks/Mix3toMix10/",
    ),
}
