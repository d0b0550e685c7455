package kafka

func (s *Sink) InTransaction() bool { return s.open.Load() != nil }
