package schedule

import "github.com/pressurelab/pressurelab/lab/scenario"

// longestNames bounds the text in any one event.
func (p *Plan) longestNames() scenario.Size {
	const keyNumber, commandKey = len("-4294967295"), 36 // a UUID
	s, topic, class, tenant, key := p.Scenario, len(p.Scenario.Topic), 0, 0, commandKey
	for _, c := range s.Classes {
		topic, class, key = max(topic, len(c.Topic)), max(class, len(c.Name)), max(key, len(c.KeyName)+keyNumber)
	}
	for _, phase := range s.Phases {
		for _, row := range phase.Recorded {
			key = max(key, len(row.Key))
		}
	}
	for _, t := range s.Tenants {
		tenant = max(tenant, len(t.Name)+len(t.Name+"/")) // it starts the key too
	}
	return scenario.Size(len(s.Name) + topic + class + tenant + key)
}
