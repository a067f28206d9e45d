from sigfleet.cli.main import main

main()
