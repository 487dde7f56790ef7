// A page that is opened from disk may start no worker, so the search runs in a frame.
// The theme looks for this file's name, and would otherwise load such a script from the web.
if (location.protocol === "file:") {
  window.Worker = class {
    constructor(url) {
      this.frame = document.createElement("iframe");
      Object.assign(this.frame, { hidden: true, srcdoc: `<script src="${url}"></script>` });
      this.loaded = new Promise((resolve) => { this.frame.onload = resolve; });
      document.documentElement.append(this.frame);
    }

    async postMessage(data) {
      await this.loaded;
      const inside = this.frame.contentWindow;
      inside.postMessage = (answer) => this.onmessage?.({ data: structuredClone(answer) });
      inside.onmessage({ data: inside.structuredClone(data) });
    }

    terminate() {
      this.frame.remove();
    }
  };
}
