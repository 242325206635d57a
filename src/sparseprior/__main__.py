from sparseprior.cli import main

main(prog_name="sparseprior")
