from iclops.cli.main import main

main()
