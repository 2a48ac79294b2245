from stoneforge.cli.main import main

main()
