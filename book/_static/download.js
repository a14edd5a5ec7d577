// Makes the download button save the page's source. Under file:// a browser would only show it, so
// the text comes through the script that page_features.py wrote beside it.
addEventListener("DOMContentLoaded", () => {
  for (const link of document.querySelectorAll("a.btn-download-source-button")) {
    link.download = link.pathname.split("/").at(-1);
    if (location.protocol !== "file:") continue;
    link.addEventListener("click", (event) => {
      event.preventDefault();
      window.saveSource = (text) => {
        const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
        Object.assign(document.createElement("a"), { href, download: link.download }).click();
      };
      document.head.append(Object.assign(document.createElement("script"), { src: `${link.href}.js` }));
    });
  }
});
