package core

import "testing"

func FuzzParseEnviron(f *testing.F) {
	for _, pair := range []string{"A=b", "A=", "A=b=c", "=C:=dir", "bare", "\xff=\xfe"} {
		f.Add(pair)
	}
	f.Fuzz(func(t *testing.T, pair string) {
		env := parseEnviron([]string{pair, "LAST=1"})
		if value, _ := env.lookup("LAST"); value != "1" {
			t.Errorf("%q spoils the next variable", pair)
		}
		delete(env, "LAST")
		for name := range env {
			if value, set := env.lookup(name); !set || name == "" || canonical(name+"="+value) != canonical(pair) {
				t.Errorf("%q gives %q and %q", pair, name, value)
			}
		}
	})
}
