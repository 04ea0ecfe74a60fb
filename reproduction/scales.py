"""How much of the study to run."""

from dataclasses import dataclass

DATASETS = ("mnist", "kmnist", "fashion_mnist", "cifar10")
SETTINGS = ("full", "part")


@dataclass(frozen=True)
class Scale:
    """The sizes of one run. A limit of None takes all rows."""

    n_lenets: int
    n_resnets: int  # with none, CIFAR-10's class bias is that of 30 published models
    n_spread_lenets: int  # on FashionMNIST's part setting, whose spread over seeds is a claim
    epochs: int = 10
    most_rows: int | None = None
    most_long_rows: int | None = None  # for the run of four times the epochs
    kmnist_test_only: bool = False
    dimensions: tuple[int, ...] = (2, 4, 8, 16, 32, 64, 128, 256)


SCALES = {
    "paper": Scale(n_lenets=100, n_resnets=25, n_spread_lenets=100),
    "two-cores": Scale(
        n_lenets=5, n_resnets=0, n_spread_lenets=10, most_long_rows=10_000, kmnist_test_only=True
    ),
    "tiny": Scale(
        n_lenets=3,
        n_resnets=0,
        n_spread_lenets=3,
        epochs=1,
        most_rows=200,
        most_long_rows=100,
        kmnist_test_only=True,
        dimensions=(2,),
    ),
}
