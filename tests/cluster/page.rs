//! A browser that is signed in to the dashboard.

use std::ops::Deref;
use std::path::Path;

use crate::dashboard_cache::serve;
use crate::scene::*;

/// Each word that is split over two lines though it would fit on one, and then whether the page scrolls sideways.
const BLEMISHES: &str = "(() => {
    const [found, walker, range] = [[], document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), new Range()];
    while (walker.nextNode()) {
        const node = walker.currentNode;
        for (const word of node.parentElement.closest('svg') ? [] : node.data.matchAll(/(?<![^ -])[A-Za-z]{2,24}(?![^ -])/g)) {
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            if (range.getClientRects().length > 1) found.push(word[0]);
        }
    }
    return document.documentElement.scrollWidth > innerWidth ? [...found, 'it scrolls sideways'] : found;
})()";

pub struct Page {
    browser: Browser,
    pub served: Served,
}

impl Deref for Page {
    type Target = Browser;

    fn deref(&self) -> &Browser {
        &self.browser
    }
}

impl Page {
    pub fn signed_in(s: &Scene, user: &User) -> Self {
        Self::through(s, &s.user, user)
    }

    /// The dashboard finds the server by the kubeconfig of `way`.
    pub fn through(s: &Scene, way: &User, user: &User) -> Self {
        let page = Self {
            served: serve(s, way, &["--cache-refresh-debounce=200ms", "--request-timeout=12s"]),
            browser: Browser::start(s.plane.folder()),
        };
        page.visit("");
        page.shows("h1", "Sign in");
        page.press(&format!("{}{}", user.token, Browser::ENTER));
        page.shows("#sign-out:not([hidden])", "");
        page
    }

    pub fn visit(&self, view: &str) {
        self.open(&format!("http://127.0.0.1:{}/#/{view}", self.served.port));
    }

    #[track_caller]
    pub fn comes_to(&self, expression: &str, expected: impl Into<Value>) {
        becomes(|| self.evaluate(expression), expected.into());
    }

    /// Gives a command by its button, and confirms it.
    #[track_caller]
    pub fn confirm(&self, button: &str) {
        self.click(button);
        self.click("#confirm");
    }

    #[track_caller]
    pub fn lacks(&self, selector: &str) {
        self.comes_to(&format!("document.querySelector({})", json!(selector)), Value::Null);
    }

    /// Holds the view to its looks on a phone and on a laptop. The screenshots go to `target/tmp`.
    #[track_caller]
    pub fn looks_right(&self, name: &str) {
        for (width, height) in [(390, 1000), (1366, 768)] {
            self.resize(width, height);
            self.comes_to("innerWidth", width);
            for scheme in ["dark", "light"] {
                self.prefer(scheme);
                self.screenshot(&Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{width}-{scheme}.png")));
            }
            assert_eq!(self.evaluate(BLEMISHES), json!([]), "{name} at {width} px");
        }
    }
}
