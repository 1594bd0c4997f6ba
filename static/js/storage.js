// A browser that blocks third-party cookies refuses storage to a page in a notebook's cell. It then keeps nothing.
function storage(name) {
  try {
    return window[name];
  } catch {
    return { getItem: () => null, setItem() {} };
  }
}

export const inBrowser = storage("localStorage");
export const inTab = storage("sessionStorage");
