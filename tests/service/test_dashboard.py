"""The dashboard, in real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.servers import Server
from support.stores import skip_or_fail_missing
from support.traffic import send_traffic

import optimist as op

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or skip_or_fail_missing("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=["--disable-quic"])


def test_dashboard_escapes_names_and_refreshes(browser, tmp_path):
    store, page, requests, errors = tmp_path / "s.db", browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", lambda message: errors.append(message.text))
    with (
        Server(store) as server,
        op.Bandit([MARKUP, "b"], "uniform", store=store, seed=1) as bandit,
    ):
        op.Bandit(range(50), reward_range=None, store=store, name="untried").close()
        bandit.select_many(3)
        page.goto(server.url)
        card, untried_card = page.locator("section").first, page.locator("section").last
        expect(card).to_contain_text("3 pending")
        expect(card).to_contain_text("No winner yet")
        expect(card.locator(".arm")).to_have_text([MARKUP, "b"])
        expect(untried_card).to_contain_text("12 most played of 50 arms")

        with bandit.batch():
            send_traffic(bandit, {MARKUP: 0.9, "b": 0.1}, 400)
        expect(card.locator(".verdict")).to_have_text(f"Winner: {MARKUP}", timeout=30_000)
        expect(card.locator(".interval circle")).to_have_count(2)
        assert card.locator(".traffic rect").count() > 20
        assert page.locator("img").count() == 0 and page.title() == "Optimist"
        page.fill("#filter", "UNT")
        expect(page.locator("h2")).to_have_text(["untried"])
        assert not errors
        assert all(url.startswith(server.url) for url in requests)
    page.fill("#filter", "")
    expect(page.locator("#freshness")).to_contain_text("Not up to date", timeout=30_000)


def test_dashboard_prompts_for_the_admin_token(browser, tmp_path):
    token, page = "admin-token-0123456789", browser.new_page()
    with Server(tmp_path / "s.db", OPTIMIST_ADMIN_TOKEN=token) as server:
        page.goto(server.url)
        page.fill("#token", token)
        page.click("button")
        expect(page.locator("#remark")).to_contain_text("no bandits yet")
        assert token not in page.url
