package demo

type meeting struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	Date  string `json:"date"`
}

type note struct {
	meeting
	Notes []string `json:"notes"`
}

// notes is made-up sample data, newest first.
var notes = []note{
	{meeting{"m7", "Launch review", "2026-03-09"}, []string{
		"Decision: the launch moves to 24 March, to leave a week for the billing fix.",
		"Support needs the help articles by 17 March.",
	}},
	{meeting{"m6", "Billing incident", "2026-03-05"}, []string{
		"A retried request charged 14 customers twice. All were refunded.",
		"The fix makes charges idempotent, and blocks the launch.",
	}},
	{meeting{"m5", "Design critique", "2026-03-02"}, []string{
		"The new onboarding takes three steps instead of seven.",
		"Empty states still need illustrations.",
	}},
	{meeting{"m4", "Hiring", "2026-02-23"}, []string{
		"Two backend roles open in April.",
		"The take-home exercise is replaced by a pairing hour.",
	}},
	{meeting{"m3", "Launch planning", "2026-02-16"}, []string{
		"Decision: aim to launch on 17 March, with a beta for 200 teams before that.",
		"Pricing stays as it is for existing customers.",
	}},
	{meeting{"m2", "Customer interviews", "2026-02-09"}, []string{
		"Six of eight teams asked for search across projects.",
		"Nobody used the calendar view.",
	}},
	{meeting{"m1", "Quarter kick-off", "2026-02-02"}, []string{
		"The goals are faster search, simpler onboarding and fewer billing errors.",
	}},
}
