from tests.console.rules import OWNERS, Rule


def prepare(scene):
    pass


def grow(scene, name):
    pass


def rules(scene):
    return [Rule("discovery", OWNERS)]
