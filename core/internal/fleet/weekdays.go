package fleet

import (
	"slices"
	"strconv"
	"strings"
)

// weekdays are numbered as in cron, where Sunday is both 0 and 7.
var weekdays = []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun"}

// spellOutWeekdays rewrites the days that the cron library refuses: a 7, and a range that passes Sunday.
// It leaves all else as it is, mistakes too, for the library to judge.
func spellOutWeekdays(field string) string {
	items := strings.Split(field, ",")
	for i, item := range items {
		span, every, stepped := strings.Cut(item, "/")
		first, last, ranged := strings.Cut(span, "-")
		if !ranged {
			last = first
		}
		from, to := weekday(first), weekday(last)
		step, err := strconv.Atoi(every)
		if !stepped {
			step, err = 1, nil
		}
		if from < 0 || to < 0 || err != nil || step < 1 || from <= to && to < 7 {
			continue
		}
		if to < from {
			to += 7
		}
		var days []string
		for day := from; day <= to; day += min(step, len(weekdays)) {
			days = append(days, strconv.Itoa(day%7))
		}
		items[i] = strings.Join(days, ",")
	}
	return strings.Join(items, ",")
}

// weekday returns the number of a day, or a negative one for anything else.
func weekday(text string) int {
	if day, err := strconv.Atoi(text); err == nil && day < len(weekdays) {
		return day
	}
	return slices.Index(weekdays, strings.ToLower(text))
}
