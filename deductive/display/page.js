// Makes each chart on the page interactive, from the data of page_data.py. Words and labels are never read as markup.
(() => {
  "use strict";

  // Empty rules can make a proof exponentially larger than its chart.
  const MOST_STEPS = 3000;
  const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

  function make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  const piece = (className, text) => make("span", { className }, text);
  const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  const ends = (span) => span.split(":").map(Number);

  // A word with * or ? in it must match the whole label, and any other word a part of it.
  function labelTest(query) {
    const tests = query.split(/\s+/).filter(Boolean).map((word) => {
      if (!/[*?]/.test(word)) return (label) => label.includes(word);
      const source = word.replace(/[$()+.[\\\]^{|}]/g, "\\$&").replace(/\*+/g, ".*").replaceAll("?", ".");
      const pattern = new RegExp(`^${source}$`, "u");
      return (label) => pattern.test(label);
    });
    return (label) => !tests.length || tests.some((test) => test(label));
  }

  class ChartView {
    constructor(section) {
      this.data = JSON.parse(section.querySelector('script[type="application/json"]').textContent);
      this.caption = section.dataset.caption;
      this.table = section.querySelector(".dc-triangle");
      this.cells = new Map([...this.table.querySelectorAll("td")].map((cell) => [cell.dataset.span, cell]));
      section.querySelector(".dc-body").append(this.makePanel());
      section.querySelector(".dc-key").append(" Click a cell, or use the arrow keys and Enter.");
      this.table.setAttribute("role", "grid");
      this.table.setAttribute("aria-label", "The chart's cells");
      this.table.addEventListener("click", ({ target }) => {
        const cell = target.closest("td");
        if (cell) this.selectCell(cell.dataset.span).focus();
      });
      this.table.addEventListener("keydown", (event) => this.keyInTriangle(event));
      this.list.addEventListener("keydown", (event) => this.keyInList(event));
      // Keep the keys from a notebook, which would take them as its own commands.
      section.addEventListener("keydown", (event) => event.stopPropagation());
      this.openWidestCell();
    }

    makePanel() {
      this.heading = make("h3");
      this.filter = make("input", {
        className: "dc-filter",
        type: "search",
        placeholder: "Filter labels, as in NP* VP",
        ariaLabel: "Filter labels",
        oninput: () => this.applyFilter(),
      });
      this.withPruned = make("input", { type: "checkbox", checked: true, onchange: () => this.applyFilter() });
      const hasPruned = Object.values(this.data.cells).some((cell) => cell.pruned);
      const controls = make("div", { className: "dc-controls" }, this.filter);
      if (hasPruned) controls.append(make("label", {}, this.withPruned, " pruned"));
      this.list = make("div", { className: "dc-items" });
      this.count = make("p", { className: "dc-count", ariaLive: "polite" });
      this.proof = make("div", { className: "dc-proof" });
      return make("div", { className: "dc-panel" }, this.heading, controls, this.list, this.count, this.proof);
    }

    openWidestCell() {
      const width = (span) => ends(span)[1] - ends(span)[0];
      const filled = [...this.cells.keys()].filter((span) => this.data.cells[span]?.kept);
      const [span = this.cells.keys().next().value] = filled.sort((a, b) => width(b) - width(a));
      const cell = this.data.cells[span];
      this.selectCell(span);
      if (cell && cell.top !== null) this.selectItem(cell.items[cell.top]);
    }

    keyInTriangle(event) {
      if (Object.hasOwn(MOVES, event.key)) {
        const span = ends(this.span).map((end, axis) => end + MOVES[event.key][axis]).join(":");
        if (this.cells.has(span)) this.selectCell(span).focus();
      } else if (event.key === "Enter" || event.key === " ") {
        this.list.firstElementChild?.click();
      } else return;
      event.preventDefault();
    }

    keyInList(event) {
      if (event.key === "ArrowDown") event.target.nextElementSibling?.click();
      else if (event.key === "ArrowUp") event.target.previousElementSibling?.click();
      else if (event.key === "Escape") this.cells.get(this.span).focus();
      else return;
      event.preventDefault();
    }

    selectCell(span) {
      for (const name of ["aria-selected", "tabindex"]) this.cells.get(this.span)?.removeAttribute(name);
      const cell = this.cells.get(span);
      cell.setAttribute("aria-selected", "true");
      cell.tabIndex = 0;
      this.span = span;
      const words = this.data.tokens.slice(...ends(span));
      if (words.length > 9) words.splice(4, words.length - 8, "…");
      this.heading.textContent = `${span} ${words.join(" ")}`;
      this.selectItem(null);
      this.listItems();
      this.list.scrollTop = 0;
      return cell;
    }

    itemTest() {
      const passes = this.data.labels.map(labelTest(this.filter.value));
      return ([label, , , state]) => passes[label] && (state !== "pruned" || this.withPruned.checked);
    }

    applyFilter() {
      const passes = this.itemTest();
      for (const [span, cell] of this.cells) {
        const matches = !this.filter.value.trim() || this.data.cells[span]?.items.some(passes);
        cell.classList.toggle("dc-unmatched", !matches);
      }
      this.listItems();
    }

    listItems() {
      const { kept, pruned, items } = this.data.cells[this.span] ?? { kept: 0, pruned: 0, items: [] };
      const shown = items.filter(this.itemTest());
      this.buttons = new Map(shown.map((item) => [item, this.itemButton(item)]));
      this.list.replaceChildren(...this.buttons.values());
      this.markChosen();
      const parts = [counted(kept, "item")];
      const missing = kept + pruned - items.length;
      if (pruned) parts.push(`${pruned.toLocaleString("en")} pruned`);
      if (missing) parts.push(`${missing.toLocaleString("en")} left out of this page`);
      if (shown.length < items.length) parts.push(`${items.length - shown.length} hidden by the filter`);
      this.count.textContent = parts.join(" · ");
    }

    itemButton(item) {
      const [label, value, , state] = item;
      const isBest = state.includes("best");
      const isPruned = state === "pruned";
      const button = make(
        "button",
        { type: "button" },
        piece("dc-mark", isBest ? "*" : isPruned ? "✗" : ""),
        piece("dc-label", this.data.labels[label]),
        piece("dc-note", isPruned ? "pruned" : state.includes("again") ? "pruned, then proved again" : ""),
        piece("dc-value", value),
      );
      if (isBest || isPruned) for (const part of button.children) part.classList.add(isBest ? "dc-best" : "dc-pruned");
      button.onclick = () => {
        this.selectItem(item);
        button.focus();
      };
      return button;
    }

    // The list is one stop for the Tab key.
    markChosen() {
      const stop = this.buttons?.get(this.item) ?? this.list.firstElementChild;
      for (const [item, button] of this.buttons ?? []) {
        button.ariaPressed = String(item === this.item);
        button.tabIndex = button === stop ? 0 : -1;
      }
    }

    selectItem(item) {
      this.item = item;
      this.markChosen();
      for (const element of this.table.querySelectorAll(".dc-covered, .dc-pointed")) {
        element.classList.remove("dc-covered", "dc-pointed");
      }
      if (!item) {
        this.proof.replaceChildren(make("p", {}, this.data.cells[this.span] ? "Choose an item to see its proof." : ""));
        return;
      }
      const [label, , step, state] = item;
      const name = `${this.data.labels[label]} ${this.span}`;
      if (step === null) {
        const reason = state === "pruned" ? "was pruned, and its proof was not kept" : "has no best proof to show";
        this.proof.replaceChildren(make("p", {}, `${name} ${reason}.`));
        return;
      }
      this.showProof(step, name);
      const top = this.buttons.get(item)?.offsetTop ?? 0;
      const isInView = top >= this.list.scrollTop && top < this.list.scrollTop + this.list.clientHeight;
      if (!isInView) this.list.scrollTop = top;
    }

    showProof(root, name) {
      const rows = [];
      // A step, what stands before it on its own row, and what stands before its descendants.
      const pending = [[root, "", ""]];
      while (pending.length && rows.length < MOST_STEPS) {
        const [step, lead, indent] = pending.pop();
        rows.push(this.proofRow(step, lead));
        const phrases = this.data.steps[step][5].filter((child) => child >= 0).reverse();
        phrases.forEach((child, k) => pending.push([child, indent + (k ? "├ " : "└ "), indent + (k ? "│ " : "  ")]));
      }
      const titles = ["span", "value", "weight", "rule"].map((title) => make("th", {}, title));
      const table = make("table", {}, make("thead", {}, make("tr", {}, ...titles)), make("tbody", {}, ...rows));
      this.proof.replaceChildren(
        make("h3", {}, `${this.caption}: ${name}`),
        make("div", { className: "dc-scroll" }, table),
        pending.length ? make("p", {}, `Only the first ${counted(MOST_STEPS, "step")} are shown.`) : "",
      );
    }

    proofRow(step, lead) {
      const { labels, steps, tokens } = this.data;
      const [label, start, end, value, weight, children, pieces] = steps[step];
      const span = start === null ? "" : `${start}:${end}`;
      const cell = this.cells.get(span);
      const item = this.data.cells[span]?.items.find((listed) => listed[2] === step);
      const parent = make("b", {}, labels[label]);
      const follow = () => {
        this.selectCell(span).focus();
        this.selectItem(item);
      };
      const right = children.map((child) => (child < 0 ? make("i", {}, tokens[~child]) : labels[steps[child][0]]));
      const rule = make(
        "td",
        {},
        piece("dc-guide", lead),
        item ? make("button", { type: "button", title: "Go to this item", onclick: follow }, parent) : parent,
        " →",
        ...(right.length ? right : ["ε"]).flatMap((child) => [" ", child]),
      );
      for (const covered of [span, ...pieces]) this.cells.get(covered)?.classList.add("dc-covered");
      for (const child of children.filter((each) => each < 0)) {
        this.cells.get(`${~child}:${~child + 1}`)?.previousElementSibling.classList.add("dc-covered");
      }
      const pointer = {
        onmouseenter: () => cell?.classList.add("dc-pointed"),
        onmouseleave: () => cell?.classList.remove("dc-pointed"),
      };
      return make("tr", pointer, ...[span, value, weight].map((text) => make("td", {}, text)), rule);
    }
  }

  // A chart's data is read when it comes near the screen, so that a page of many opens at once.
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        observer.unobserve(target);
        new ChartView(target);
      }
    },
    { rootMargin: "100%" },
  );

  // In a notebook, the script of an earlier output has taken its own chart already.
  for (const section of document.querySelectorAll(".deductive-chart:not([data-live])")) {
    section.dataset.live = "";
    if (section.querySelector(".dc-triangle")) observer.observe(section);
  }
})();
