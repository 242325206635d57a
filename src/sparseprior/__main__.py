import gc

from sparseprior.cli import main


def run() -> None:
    """Sweeping the libraries' objects, as they load and at the exit, is a fifth of a short run."""
    gc.set_threshold(100_000)
    try:
        main(prog_name="sparseprior")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
