"""From a public function to its launches: a call is planned once, and then runs many times. No op is named here."""
