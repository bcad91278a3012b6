module helper

go 1.16
