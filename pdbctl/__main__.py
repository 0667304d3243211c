from pdbctl.cli.main import main

main()
