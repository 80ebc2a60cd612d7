"""What the tabs of both browsers have in common."""

import json
import time

HALL, PHONE, PHONE_WITH_KEYBOARD = (1280, 720), (390, 720), (390, 380)
PATIENCE = 30  # seconds
_IS_IN_VIEW = """(selector) => {
  const part = document.querySelector(selector);
  const box = part.getBoundingClientRect();
  const frames = [new DOMRect(0, 0, visualViewport.width, visualViewport.height)];
  for (let up = part.parentElement; up; up = up.parentElement) {
    if (getComputedStyle(up).overflow !== "visible") frames.push(up.getBoundingClientRect());
  }
  const holds = ({ left, top, right, bottom }) =>
    box.left > left - 1 && box.top > top - 1 && box.right < right + 1 && box.bottom < bottom + 1;
  return part.checkVisibility() && frames.every(holds);
}"""


class Tab:
    """What a reader can do in a tab. Keys have the names of `KeyboardEvent.key`.

    Each browser supplies `goto`, `reload`, `resize`, `screenshot`, `upload`, `download`,
    `bring_to_front`, `enter_frame` and the methods that start with an underscore.
    """

    def evaluate(self, expression, *arguments):
        """Its value, through JSON. A function is called with the arguments, a promise awaited."""
        code = f"""(async (found) => {{
          if (typeof found === "function") found = found(...{json.dumps(arguments)});
          return JSON.stringify((await found) ?? null);
        }})(({expression}))"""
        return json.loads(self._run(code))

    def wait_for(self, expression):
        """Waits until it is true."""
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, f"never true: {expression}"
            self.settle()

    def settle(self):
        """Waits until the page has been laid out and drawn."""
        self.evaluate("new Promise((go) => requestAnimationFrame(() => requestAnimationFrame(go)))")

    @property
    def url(self):
        return self.evaluate("location.href")

    def _of(self, selector, expression):
        return self.evaluate(f"(s) => document.querySelector(s).{expression}", selector)

    def text(self, selector):
        return self._of(selector, "textContent")

    def value(self, selector):
        return self._of(selector, "value")

    def box(self, selector):
        return self._of(selector, "getBoundingClientRect()")

    def is_visible(self, selector):
        return self._of(selector, "checkVisibility({ visibilityProperty: true })")

    def is_in_view(self, selector):
        """Whether all of it is on the screen, clear of a keyboard and of what scrolls it."""
        return self.evaluate(_IS_IN_VIEW, selector)

    def cover_with_keyboard(self):
        """As an iPhone's keyboard does: the visual viewport shrinks, and the page does not."""
        code = """(value) => {
          Object.defineProperty(visualViewport, "height", { value, configurable: true });
          visualViewport.dispatchEvent(new Event("resize"));
        }"""
        self.evaluate(code, PHONE_WITH_KEYBOARD[1])
        self.settle()

    def _middle(self, selector):
        assert self.is_visible(selector), f"{selector} is hidden"
        self._of(selector, "scrollIntoView({ block: 'nearest', inline: 'nearest' })")
        box = self.box(selector)
        return round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)

    def click(self, selector):
        self.drag(self._middle(selector))

    def click_at(self, x, y):
        self.drag((x, y))

    def drag(self, *points):
        """Presses the mouse at the first point, and lets go at the last."""
        self._drag([(round(x), round(y)) for x, y in points])

    def tap(self, selector):
        self._tap(*self._middle(selector))
        self.settle()

    def press(self, *keys):
        """Such as `press("PageDown", " ", "Shift+Tab")`."""
        self._press([[key] if len(key) == 1 else key.split("+") for key in keys])

    def type(self, text):
        """Into whatever has the focus. A new line is Enter."""
        self.press(*("Enter" if character == "\n" else character for character in text))

    def fill(self, selector, text):
        """Clicks a field, erases it, and types."""
        self.click(selector)
        self._of(selector, "select()")
        self.press("Backspace")
        self.type(text)

    def choose(self, selector, value):
        """As by mouse. No driver reaches into an open list, so this sends that list's events."""
        code = """(selector, value) => {
          const list = document.querySelector(selector);
          const send = (type) => list.dispatchEvent(new Event(type, { bubbles: true }));
          send("pointerdown");
          list.focus();
          list.value = value;
          ["input", "change"].forEach(send);
          return list.value;
        }"""
        assert self.evaluate(code, selector, str(value)) == str(value)
