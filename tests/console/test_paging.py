from apps.console.paging import PAGE_ROWS
from tests.console.scene import Visitor
from tests.support.governance import load


def test_pages_cover_a_filtered_list_once_in_both_directions(world):
    ids = [f"more-{number:03}" for number in range(2 * PAGE_ROWS + 1)]
    load(f"tenants: [{', '.join(f'{{id: {each}}}' for each in ids)}]")
    admin = Visitor("admin").open("/admin/tenants/?q=more")

    def walk(direction):
        while True:
            yield [link.split("/")[-2] for link in admin.page.links if link.startswith("/admin/tenants/more")]
            further = [link for link in admin.page.links if f"{direction}=" in link]
            if not further:
                return
            admin.open(f"/admin/tenants/{further[0]}")

    pages = [ids[:PAGE_ROWS], ids[PAGE_ROWS:-1], ids[-1:]]
    assert list(walk("after")) == pages
    assert list(walk("before")) == pages[::-1]
