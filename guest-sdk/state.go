package guest

// Settings returns the integration's settings as an object, with the defaults of
// [Integration.Settings] added. The host has checked them. It returns nil in an init
// function, when a guest has no permissions.
func Settings() JSON {
	settings, _ := askState(getSettings, nil)
	return settings
}

// State is what the integration keeps between calls, for the account that calls it. A key
// is 1 to 512 bytes, and a value is any JSON. nil stands for a key that is not set.
//
// Each write is stored before it returns, and stays even if the call then fails. A write that
// would pass the user's max_state_size gives an error of kind [Limit].
var State Store

// A Store is the type of [State].
type Store struct{}

// Get returns the value of key.
func (Store) Get(key string) (JSON, error) {
	result, err := askState(getState, Object(Member{"key", Quote(key)}))
	return result.Get("value"), err
}

// Set gives key a value.
func (s Store) Set(key string, value JSON) error {
	if value == nil {
		return s.Delete(key)
	}
	_, err := askState(setState, Object(Member{"key", Quote(key)}, Member{"value", value}))
	return err
}

// Delete removes key, which need not be set.
func (Store) Delete(key string) error {
	_, err := askState(deleteState, Object(Member{"key", Quote(key)}))
	return err
}

// Keys returns the keys that begin with prefix, in order.
func (Store) Keys(prefix string) (keys []string, _ error) {
	result, err := askState(listState, Object(Member{"prefix", Quote(prefix)}))
	for key := range result.Elements() {
		keys = append(keys, key.Text())
	}
	return keys, err
}

// CompareAndSwap gives key a value only if it still has the value old, as [Store.Get]
// returned it. It reports whether it did.
func (Store) CompareAndSwap(key string, old, value JSON) (swapped bool, _ error) {
	result, err := askState(swapState, Object(Member{"key", Quote(key)}, Member{"old", old}, Member{"value", value}))
	return result.Bool(), err
}

// Update gives key the value that change makes of its present one, and returns the new
// value. If another call writes the key meanwhile, change is called again, so change should
// call no tool. If change fails, nothing is stored.
func (s Store) Update(key string, change func(old JSON) (JSON, error)) (JSON, error) {
	for {
		old, err := s.Get(key)
		if err != nil {
			return nil, err
		}
		value, err := change(append(JSON(nil), old...)) // a copy, which change may write over
		if err != nil {
			return nil, err
		}
		if swapped, err := s.CompareAndSwap(key, old, value); err != nil {
			return nil, err
		} else if swapped {
			return value, nil
		}
	}
}

func askState(f function, request JSON) (JSON, error) { return unwrap(stateHost(f, request)) }
