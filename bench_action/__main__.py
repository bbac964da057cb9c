from bench_action.cli import main

main()
