// Package billing is the work that the Go consumers do for each order.
package billing

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"time"
)

var payments = http.Client{Timeout: 20 * time.Second}

// Charge charges one order.
func Charge(body []byte) error {
	var order struct{ ID string }
	if err := json.Unmarshal(body, &order); err != nil {
		return err
	}
	time.Sleep(100 * time.Millisecond) // stands for working out the price
	if url := os.Getenv("PRESSURE_DOWNSTREAM"); url != "" {
		reply, err := payments.Post(url, "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		reply.Body.Close()
		if reply.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("the payment service answered %s", reply.Status)
		}
	}
	fmt.Println("charged order", order.ID)
	return nil
}
