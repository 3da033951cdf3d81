module mixed

go 1.16
