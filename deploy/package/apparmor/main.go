// Command apparmor prints the AppArmor profile that the package ships.
package main

import (
	"fmt"
	"log"

	"github.com/ace-authority/ace/deploy/config"
)

func main() {
	profile, err := config.FormatAppArmorProfile(config.PackageProgramDirectory)
	if err == nil {
		_, err = fmt.Print(profile)
	}
	if err != nil {
		log.Fatal(err)
	}
}
