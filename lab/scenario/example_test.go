package scenario_test

import (
	"fmt"
	"log"

	"github.com/pressurelab/pressurelab/lab/scenario"
)

func ExampleProfile() {
	s, err := scenario.Profile("sustained-60s")
	if err != nil {
		log.Fatal(err)
	}
	if err := s.Set("healthy_a.count", "2"); err != nil {
		log.Fatal(err)
	}
	if s, err = s.Resolve(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(s.Length())
	for _, m := range s.Members() {
		fmt.Println(m.Name, m.Role, m.Workers)
	}
	// Output:
	// 2m25s
	// healthy_a-1 healthy 1
	// healthy_a-2 healthy 1
	// healthy_b healthy 16
	// slow_c slow 1
}

func ExampleParse() {
	_, err := scenario.Parse("orders.yaml", []byte(`subscribers:
  - name: billing
    servce: 2ms
    policy:
      command: {use: sample}
phases:
  - {name: peak, duration: 30, rate: 5000/s}
`))
	fmt.Println(err)
	// Output:
	// orders.yaml:3: billing: unknown field "servce"; did you mean "service"?
	// orders.yaml:5: billing.policy.command.use: sample would lose messages that a command class must keep; use one of pass, reject, durable
	// orders.yaml:7: peak.duration: "30" has no unit; write a duration such as 30s or 30ms
}

func ExampleScenario_Number() {
	s, err := scenario.Profile("burst")
	if err != nil {
		log.Fatal(err)
	}
	service, err := s.Number("slow.service")
	if err != nil {
		log.Fatal(err)
	}
	low, _ := service.Parse("1ms")
	high, _ := service.Parse("0.5 s")
	fmt.Println(service.Format((low+high)/2), service.Whole())
	// Output: 250.5ms false
}

func ExampleScenario_YAML() {
	s, err := scenario.Profile("smoke")
	if err != nil {
		log.Fatal(err)
	}
	if err := s.Set("subscriber.buffer", "{limit: 256, on_full: drop_oldest}"); err != nil {
		log.Fatal(err)
	}
	text, err := s.YAML()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", text)
	// Output:
	// name: smoke
	// description: A thousand events to one subscriber in a second, each accounted for.
	// report: brief
	// subscribers:
	//   - name: subscriber
	//     buffer: {limit: 256, on_full: drop_oldest}
	// phases:
	//   - {name: baseline, duration: 1s, rate: 1000}
}
