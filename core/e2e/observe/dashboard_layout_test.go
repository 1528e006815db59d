package observe_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// cutText lists the words of the page that are broken across lines, or clipped by what holds them.
const cutText = `(() => {
	const cut = [];
	const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
	while (texts.nextNode()) {
		const node = texts.currentNode;
		if (!node.parentElement.checkVisibility()) continue;
		for (const { 0: word, index } of node.data.matchAll(/\S+/g)) {
			const range = new Range();
			range.setStart(node, index);
			range.setEnd(node, index + word.length);
			const box = range.getBoundingClientRect();
			let broken = new Set([...range.getClientRects()].map(({ top }) => top)).size > 1 || box.right > innerWidth;
			for (let e = node.parentElement; e && !e.matches(".events, .cores"); e = e.parentElement) {
				const [{ overflowX, overflowY }, edge] = [getComputedStyle(e), e.getBoundingClientRect()];
				broken ||= (overflowX !== "visible" && box.right > edge.right + 1) || (overflowY === "hidden" && box.bottom > edge.bottom + 1);
			}
			if (broken) cut.push(word);
		}
	}
	return cut;
})()`

// detailsInView is true when both the chosen square and all of its details are within the window.
const detailsInView = `(() => {
	const [square, details] = [".cursor", ".details"].map((part) => document.querySelector(part).getBoundingClientRect());
	return square.top >= 0 && square.bottom <= details.top + 1 && details.bottom <= innerHeight + 1;
})()`

func TestDetailsAreInViewAndLabelsWholeInALargeRollout(t *testing.T) {
	t.Parallel()
	lab, core, instances := startLarge(t, 3000, `
		drain_time = "1h"
		update { waves = ["10%", "50%"] }`)
	lab.Edit("main.hcl", `"v1"`, `"v2"`)
	core.Must("apply", "--yes")
	page := openDashboard(t, core)
	for _, window := range [][2]int{{390, 700}, {1280, 640}} {
		page.resize(window[0], window[1])
		page.visit("")
		page.awaitText(card("api"), "serving on until")
		assert.Empty(t, page.eval(cutText), window)
		page.search("leaving")
		page.awaitText(".results tbody", "outdated")
		assert.Empty(t, page.eval(cutText), window)

		page.visit("groups/api")
		page.awaitText(".instances .hint", "Choose")
		page.press("/", "Enter", "Home")
		page.awaitText(".details", instances[0].ID)
		assert.Equal(t, "true", page.eval(detailsInView), window)
		page.press("End")
		assert.Equal(t, "true", page.eval(detailsInView), window)
		page.click(".instances canvas")
		page.awaitText(".details", instances[0].ID)
		assert.Equal(t, "true", page.eval(detailsInView), window)
		assert.Empty(t, page.eval(cutText), window)
	}
	assert.Empty(t, page.complaints)
}
