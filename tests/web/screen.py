"""Finding things on the dashboard as a person would."""

from playwright.sync_api import expect


def card(page, name):
    return page.locator(".card").filter(has=page.get_by_text(name, exact=True))


def expect_bar(page, name, counts):
    expect(card(page, name).get_by_role("img")).to_have_accessible_name(counts)


def expect_state(page, status):
    expect(page.locator("[aria-current=step]")).to_have_text(status)


def expect_notice(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def drawer(page):
    return page.locator("#detail")


def question(page):
    return page.locator("dialog.question")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def follow(scope, name):
    scope.get_by_role("link", name=name, exact=True).click()


def answer(page, verb, *texts):
    """Fill in the open question's fields, in order, and go ahead."""
    for position, text in enumerate(texts):
        question(page).locator("input, textarea").nth(position).fill(text)
    press(question(page), verb)
