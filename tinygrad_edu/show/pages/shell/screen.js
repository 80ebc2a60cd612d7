// This switches between light and dark, enters full screen, and makes room for a phone's keyboard.

{
  const root = document.documentElement;
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

  const applyTheme = () => {
    const { theme } = address.read();
    root.classList.toggle("dark", theme === "dark" || (theme !== "light" && systemIsDark.matches));
  };
  systemIsDark.addEventListener("change", applyTheme);
  address.onChange(applyTheme);
  applyTheme();
  byId("theme").addEventListener("click", () => {
    address.write({ theme: root.matches(".dark") ? "light" : "dark" });
    applyTheme();
  });

  const toggleFullScreen = () => {
    const request = document.fullscreenElement
      ? document.exitFullscreen()
      : root.requestFullscreen();
    request.catch(() => notify("The browser does not allow full screen here."));
  };
  byId("full-screen").hidden = !document.fullscreenEnabled;
  byId("full-screen").addEventListener("click", toggleFullScreen);
  if (document.fullscreenEnabled) shortcuts({ f: toggleFullScreen });
}

// Some phones shrink the page for their keyboard, and others only cover it. Either way the body
// gets the height that is left. While that is little and a field has the focus, the root has the
// class "keyboard-up", for a page's style to hide what the reader can do without.
{
  const LITTLE_ROOM = 480; // pixels
  const viewport = window.visualViewport;

  const fitToKeyboard = () => {
    if (Math.abs(viewport.scale - 1) > 0.01) return; // the reader has zoomed in, and pans freely
    const isTyping = isTextField(document.activeElement);
    const isCovered = viewport.height < window.innerHeight - 1;
    const isCramped = viewport.height <= LITTLE_ROOM;
    document.body.style.height = isCovered ? `${viewport.height}px` : "";
    document.documentElement.classList.toggle("keyboard-up", isTyping && isCramped);
    if (isCovered) window.scrollTo(0, 0);
    if (isTyping && (isCovered || isCramped)) {
      document.activeElement.scrollIntoView({ block: "nearest" });
    }
  };
  viewport.addEventListener("resize", fitToKeyboard);
  // The focus moves as a tap begins. To wait for its end keeps the control under the finger.
  addEventListener("click", fitToKeyboard);
  addEventListener("keyup", fitToKeyboard);
}
