def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=3, help="how often the fault run kills the bot")
    parser.addoption("--fault-seed", type=int, default=1, help="seeds the fault run")
