const response = await fetch('/api/stock?from=worker');
postMessage(await response.json());
