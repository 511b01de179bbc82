class AskForDollars:
    def process_request(self, request):
        request.headers["X-Currency"] = "USD"
