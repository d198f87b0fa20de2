from deductive.cli.main import main

main()
