// Keeps the API's token for as long as the tab lives.

const KEY = "remuda.token";

export const token = () => sessionStorage.getItem(KEY);
export const keepToken = (text) => sessionStorage.setItem(KEY, text.trim());
export const dropToken = () => sessionStorage.removeItem(KEY);

// takeTokenFromLink moves a token out of the address bar, and reports whether there was one.
export function takeTokenFromLink() {
  if (!location.hash.startsWith("#token=")) return false;
  // A plus sign in a token that was pasted into the link is not a space.
  keepToken(new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token"));
  history.replaceState(null, "", location.pathname);
  return true;
}
