// Keeps the API's token for as long as the tab lives, and lends it to other tabs of the same dashboard.

const KEY = "remuda.token";

export const token = () => sessionStorage.getItem(KEY);
export const dropToken = () => sessionStorage.removeItem(KEY);

// keepToken takes a token, or a link that holds one.
export function keepToken(text) {
  const linked = text.match(/#token=([^\s"']*)/)?.[1];
  // A plus sign in a token that was pasted into the link is not a space.
  sessionStorage.setItem(KEY, linked === undefined ? text.trim() : new URLSearchParams(`t=${linked.replaceAll("+", "%2B")}`).get("t"));
}

// takeTokenFromLink moves a token out of the address bar, and reports whether there was one.
export function takeTokenFromLink() {
  if (!location.hash.startsWith("#token=")) return false;
  keepToken(location.hash);
  history.replaceState(null, "", location.pathname);
  return true;
}

// shareToken answers tabs that ask, and asks if this one has none. Storage that tabs share would outlive them all.
export function shareToken(received) {
  const tabs = new BroadcastChannel(KEY);
  let asking = token() === null;
  tabs.addEventListener("message", ({ data }) => {
    if (data.asks && token() !== null) tabs.postMessage({ token: token() });
    if (!data.token || !asking || token() !== null) return;
    asking = false;
    keepToken(data.token);
    received();
  });
  if (asking) tabs.postMessage({ asks: true });
}
